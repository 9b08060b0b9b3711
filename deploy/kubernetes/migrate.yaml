# The other pods wait until this has run. It alone is given the owner's password.
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
spec:
  # A job cannot be changed, so it must be gone before the next release is applied.
  ttlSecondsAfterFinished: 300
  template:
    metadata:
      labels: { app.kubernetes.io/name: a2a-comms, app.kubernetes.io/component: migrate }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      restartPolicy: OnFailure
      containers:
        - name: migrate
          image: a2a-comms
          command: [a2a-server, migrate]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          envFrom:
            - configMapRef: { name: settings }
            - secretRef: { name: a2a-comms }
            - secretRef: { name: a2a-comms-owner }
          resources:
            requests: { cpu: 100m, memory: 128Mi }
            limits: { memory: 512Mi }
