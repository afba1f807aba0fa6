# The weaker jail, of Landlock and seccomp alone, which Pod Security `restricted` admits.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
configMapGenerator:
  - name: agentd
    files: [agentd.conf]
