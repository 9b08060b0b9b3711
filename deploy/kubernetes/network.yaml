# Nothing comes in or goes out but what is listed here.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: only-dns-and-stores
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  egress:
    - to:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: kube-system }
      ports:
        - { protocol: UDP, port: 53 }
        - { protocol: TCP, port: 53 }
    # Name the stores' network here: a namespace in this cluster, or a managed service's subnet.
    - to:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: a2a-stores }
        - ipBlock: { cidr: 10.0.20.0/24 }
      ports:
        - { protocol: TCP, port: 5432 }
        - { protocol: TCP, port: 6379 }
        - { protocol: TCP, port: 6432 }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: requests-to-web
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/component: web }
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchExpressions:
              - key: kubernetes.io/metadata.name
                operator: In
                values: [envoy-gateway-system, monitoring]
      ports:
        - { protocol: TCP, port: 8000 }
---
# The web pods write and read files, and the workers remove them. Name the S3 store's network here.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: files-to-s3
spec:
  podSelector:
    matchExpressions:
      - { key: app.kubernetes.io/component, operator: In, values: [web, worker] }
  policyTypes: [Egress]
  egress:
    - to:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: a2a-stores }
        - ipBlock: { cidr: 10.0.20.0/24 }
      ports:
        - { protocol: TCP, port: 443 }
        - { protocol: TCP, port: 8333 }
---
# Agents choose where webhooks go. The worker refuses private addresses, and this backs it up.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: webhooks-from-workers
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/component: worker }
  policyTypes: [Egress]
  egress:
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
        - ipBlock: { cidr: "2000::/3" }
