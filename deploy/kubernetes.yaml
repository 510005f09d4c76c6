# Untested: no cluster was at hand.
#
# Push the Containerfile's image and name it below. Then:
#
#   kubectl create secret generic harken --from-literal=api-key=KEY
#   kubectl apply -f kubernetes.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: harken
spec:
  replicas: 2
  selector:
    matchLabels: {app: harken}
  template:
    metadata:
      labels: {app: harken}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 40  # more than the pause below and --drain-seconds together
      securityContext: {runAsNonRoot: true, fsGroup: 65532}
      containers:
        - name: harken
          image: harken
          # A named model is loaded before the port opens, and cuda never falls back to the CPU.
          args: [--model, sensevoice, --backend, cuda, --allow-host, "*"]
          env:
            - name: HARKEN_API_KEY
              valueFrom:
                secretKeyRef: {name: harken, key: api-key}
          ports:
            - {name: http, containerPort: 8000}
          resources:
            requests: {cpu: "4", memory: 2Gi}
            limits: {memory: 6Gi, nvidia.com/gpu: 1}
          startupProbe:  # allows ten minutes for the download
            httpGet: {path: /health, port: http}
            periodSeconds: 2
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 2
          livenessProbe:  # a card that has failed needs a new process
            httpGet: {path: /health, port: http}
            periodSeconds: 10
          lifecycle:
            preStop:  # until the Service has stopped sending it clients
              exec:
                command: [sleep, "5"]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: models, mountPath: /models}
      volumes:
        - {name: models, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: harken
spec:
  selector: {app: harken}
  ports:
    - {name: http, port: 80, targetPort: http}
