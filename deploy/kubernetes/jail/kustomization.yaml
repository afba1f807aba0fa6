# The full jail, with no capability. Each node needs seccomp.json as /var/lib/kubelet/seccomp/agentd.json.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
configMapGenerator:
  - name: agentd
    files: [agentd.conf]
patches:
  - patch: |
      apiVersion: apps/v1
      kind: StatefulSet
      metadata:
        name: workspace
      spec:
        template:
          spec:
            hostUsers: false
            securityContext:
              seccompProfile:
                type: Localhost
                localhostProfile: agentd.json
            containers:
              - name: toolworker
                securityContext:
                  procMount: Unmasked # or the jail could not mount a /proc of its own
