# This needs Kubernetes 1.29 or later, and the image of the Dockerfile beside it.
# The application submits to http://127.0.0.1:55672/http-safe/in.
apiVersion: v1
kind: ConfigMap
metadata:
  name: shop-safegate
data:
  safegate.toml: |
    shards = 1

    # For the probes and Prometheus. The API there still needs its token.
    [admin]
    listen = "0.0.0.0:9672"

    [log]
    format = "json"

    [storage]
    max_size = "2GiB"

    [shutdown]
    grace = "20s"
---
# A StatefulSet, since the messages must outlive the pod. Those of a pod that is scaled away wait on its volume.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: shop
spec:
  serviceName: shop
  replicas: 2
  selector:
    matchLabels: { app: shop }
  template:
    metadata:
      labels: { app: shop }
    spec:
      # The application's time to stop, and then shutdown.grace.
      terminationGracePeriodSeconds: 60
      securityContext:
        fsGroup: 10001
        # Otherwise each start would open the gateway's private files to the group.
        fsGroupChangePolicy: OnRootMismatch
      initContainers:
        # With this restart policy it is a sidecar: started before the application, and stopped after it.
        - name: safegate
          image: registry.example.com/safegate:0.2.0
          restartPolicy: Always
          env:
            # The volume's top belongs to root and may hold lost+found.
            - { name: SAFEGATE_DATA, value: /var/lib/safegate/data }
          ports:
            - { name: safegate-admin, containerPort: 9672 }
          startupProbe:
            httpGet: { path: /healthz, port: 9672 }
            periodSeconds: 1
            failureThreshold: 120
          # A full gateway takes its pod out of service, and goes on delivering.
          readinessProbe:
            httpGet: { path: /readyz, port: 9672 }
          livenessProbe:
            httpGet: { path: /healthz, port: 9672 }
          resources:
            requests: { cpu: 50m, memory: 64Mi }
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
          volumeMounts:
            - { name: safegate-config, mountPath: /etc/safegate, readOnly: true }
            - { name: safegate-data, mountPath: /var/lib/safegate }
      containers:
        - name: shop
          image: registry.example.com/shop:1.0
      volumes:
        - name: safegate-config
          configMap: { name: shop-safegate }
  volumeClaimTemplates:
    - metadata:
        name: safegate-data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 4Gi }
