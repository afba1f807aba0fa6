# Each replica is one workspace, with a volume that outlasts its pod.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: workspace
spec:
  replicas: 1
  podManagementPolicy: Parallel
  serviceName: workspace # no Service is needed: clients come by `kubectl exec`
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: agentd
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 40 # the toolworker gives running calls 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch # or each start would change the modes of all files
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: toolworker
          image: agentd
          imagePullPolicy: IfNotPresent
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          resources:
            requests: { cpu: 50m, memory: 64Mi }
            limits: { cpu: "2", memory: 2Gi, ephemeral-storage: 4Gi }
          readinessProbe:
            exec:
              command: [toolworker-in-container, --check-jail]
            periodSeconds: 30
            timeoutSeconds: 20
          livenessProbe:
            exec:
              command: [agentctl, --system, status]
            periodSeconds: 60
            timeoutSeconds: 20
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: settings, mountPath: /etc/agentd, readOnly: true }
            - { name: socket, mountPath: /run/agentd }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: settings, configMap: { name: agentd } }
        - { name: socket, emptyDir: { medium: Memory, sizeLimit: 1Mi } }
        - { name: tmp, emptyDir: {} }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 10Gi }
