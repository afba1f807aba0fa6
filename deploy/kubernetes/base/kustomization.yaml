# What ../jail and ../landlock share. Apply one of those, or an overlay of your own on it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - statefulset.yaml
  - networkpolicy.yaml
