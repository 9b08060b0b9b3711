# These routes use the standard Gateway API. Settings that it lacks are in envoy-gateway.yaml.
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: web
spec:
  gatewayClassName: a2a-comms
  listeners:
    - name: http
      hostname: a2a.example.com
      port: 80
      protocol: HTTP
    - name: https
      hostname: a2a.example.com
      port: 443
      protocol: HTTPS
      tls:
        mode: Terminate
        certificateRefs:
          - { kind: Secret, name: a2a-comms-tls }
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: redirect
spec:
  parentRefs:
    - { name: web, sectionName: http }
  rules:
    - filters:
        - type: RequestRedirect
          # Not every controller supports 308. The SDK follows no redirect, so this is for browsers.
          requestRedirect: { scheme: https, statusCode: 301 }
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: web
spec:
  parentRefs:
    - { name: web, sectionName: https }
  rules:
    - backendRefs:
        - { name: web, port: 8000 }
      # This limits a whole answer, so it is off: a stream or a download may take many minutes.
      timeouts: { request: 0s }
      filters:
        - type: ResponseHeaderModifier
          responseHeaderModifier:
            set:
              - { name: Strict-Transport-Security, value: max-age=31536000 }
