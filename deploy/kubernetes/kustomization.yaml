# kubectl apply -k deploy/kubernetes. docs/guides/deploying.md says what to change first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: a2a-comms

resources:
  - namespace.yaml
  - network.yaml
  - migrate.yaml
  - web.yaml
  - workers.yaml
  - gateway.yaml
  - envoy-gateway.yaml

images:
  - name: a2a-comms
    newName: registry.example.com/a2a-comms
    newTag: 0.1.0

configMapGenerator:
  - name: settings
    literals:
      - A2A_PUBLIC_URL=https://a2a.example.com
      # This is the gateway's pod network. The network policy admits only them and Prometheus.
      - A2A_TRUSTED_PROXIES=10.244.0.0/16
      - A2A_LOG_FORMAT=json
      # The default counts the machine's cores, not the pod's.
      - A2A_WEB_WORKERS=2
      # The probes of all pods on a machine come from one address.
      - A2A_HEALTH_PER_MINUTE=300
