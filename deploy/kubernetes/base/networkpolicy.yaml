# Nothing in and nothing out: `kubectl exec` does not use the pod's network. For network.allow, add
# egress to DNS and to those hosts.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: workspace
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: agentd
  policyTypes: [Ingress, Egress]
