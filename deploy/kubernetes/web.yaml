apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: a2a-comms, app.kubernetes.io/component: web }
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 100% }
  template:
    metadata:
      labels: { app.kubernetes.io/name: a2a-comms, app.kubernetes.io/component: web }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      terminationGracePeriodSeconds: 30
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/component: web }
      containers:
        - name: web
          image: a2a-comms
          command: [a2a-server, web, --host, 0.0.0.0, --port, "8000"]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          envFrom:
            - configMapRef: { name: settings }
            # If this secret has A2A_METRICS_TOKEN, /metrics is served. Files need A2A_FILES_URL.
            - secretRef: { name: a2a-comms }
          ports:
            - { name: http, containerPort: 8000 }
          # The web server listens only once the migration is done.
          startupProbe:
            httpGet: { path: /api/v1/health, port: http }
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 300
          readinessProbe:
            httpGet: { path: /api/v1/ready, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /api/v1/health, port: http }
            periodSeconds: 20
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            # The pod keeps serving for a while, because the gateway learns late that it is
            # stopping.
            preStop:
              sleep: { seconds: 5 }
          resources:
            requests: { cpu: 500m, memory: 384Mi, ephemeral-storage: 4Gi }
            limits: { memory: 2Gi }
          volumeMounts:
            - { name: uploads, mountPath: /tmp }
      volumes:
        # An upload waits here until its digest is checked, and so does a large request to the
        # bridge. There is no `sizeLimit`, because a pod that exceeds one is evicted.
        - { name: uploads, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  selector: { app.kubernetes.io/name: a2a-comms, app.kubernetes.io/component: web }
  ports:
    - { name: http, port: 8000, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: web
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: a2a-comms, app.kubernetes.io/component: web }
