# The worker and the scheduler have no port, and so no probe. The metrics for the delivery backlog
# and the seal lag show whether they work.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: a2a-comms, app.kubernetes.io/component: worker }
  template:
    metadata:
      labels: { app.kubernetes.io/name: a2a-comms, app.kubernetes.io/component: worker }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: worker
          image: a2a-comms
          command: [a2a-server, worker]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          envFrom:
            - configMapRef: { name: settings }
            - secretRef: { name: a2a-comms }
          resources:
            requests: { cpu: 100m, memory: 192Mi }
            limits: { memory: 1Gi }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: scheduler
spec:
  replicas: 1
  selector:
    matchLabels: { app.kubernetes.io/name: a2a-comms, app.kubernetes.io/component: scheduler }
  template:
    metadata:
      labels: { app.kubernetes.io/name: a2a-comms, app.kubernetes.io/component: scheduler }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: scheduler
          image: a2a-comms
          command: [a2a-server, scheduler]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          envFrom:
            - configMapRef: { name: settings }
          env:
            - name: REDIS_URL
              valueFrom:
                secretKeyRef: { name: a2a-comms, key: REDIS_URL }
          resources:
            requests: { cpu: 10m, memory: 128Mi }
            limits: { memory: 256Mi }
