# This file is for Envoy Gateway. docs/guides/deploying.md lists what other controllers need.
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata:
  name: a2a-comms
spec:
  controllerName: gateway.envoyproxy.io/gatewayclass-controller
  parametersRef: { group: gateway.envoyproxy.io, kind: EnvoyProxy, name: web, namespace: a2a-comms }
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyProxy
metadata:
  name: web
spec:
  provider:
    type: Kubernetes
    kubernetes:
      envoyDeployment: { replicas: 2 }
      # This keeps each client's own address, which the limits for each address need.
      envoyService: { externalTrafficPolicy: Local }
  telemetry:
    # The log would hold each query, and so the tokens of one-time links.
    accessLog: { disable: true }
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: ClientTrafficPolicy
metadata:
  name: web
spec:
  targetRefs:
    - { group: gateway.networking.k8s.io, kind: Gateway, name: web }
  # The path is signed, so it must not be normalized.
  path: { disableMergeSlashes: true, escapedSlashesAction: KeepUnchanged }
  timeout:
    http:
      # This includes the body, so it must outlast a slow upload. A node ends a body that stalls.
      requestReceivedTimeout: 3600s
      # This limits silence on a stream, so it must be longer than A2A_MAX_WAIT_SECONDS.
      streamIdleTimeout: 90s
---
# There is no `retry`, because a node refuses a repeated request as a replay.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: BackendTrafficPolicy
metadata:
  name: web
spec:
  targetRefs:
    - { group: gateway.networking.k8s.io, kind: HTTPRoute, name: web }
  # Each waiting agent holds a connection, and by default the 1,025th would be refused.
  circuitBreaker: { maxConnections: 65536, maxParallelRequests: 65536 }
  timeout:
    # A node closes an idle connection after 15 seconds.
    http: { connectionIdleTimeout: 10s }
