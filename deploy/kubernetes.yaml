# Two replicas on one PostgreSQL. Build and push the Containerfile's image, put its name below, and run:
#   kubectl create secret generic wasmsample --from-literal=database=postgres://… --from-literal=secret-key="$(openssl rand -hex 32)"
#   kubectl apply --filename deploy/kubernetes.yaml
# Keep a copy of the secret key, because the server needs it to start from a backup of the database.
# The pods start only once the database has an API key; `wasmsample tenant admin-key` creates one.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: wasmsample
spec:
  replicas: 2
  selector:
    matchLabels: {app: wasmsample}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  template:
    metadata:
      labels: {app: wasmsample}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # This must exceed --drain-delay and --drain-timeout together, and 10 s to wait for a locked database.
      terminationGracePeriodSeconds: 90
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: wasmsample
          image: wasmsample
          # --threads must not exceed the CPUs requested, or decoding waits for threads that are not running.
          args: [serve, "--listen=:8080", --threads=4, --drain-delay=5s, --drain-timeout=1m]
          env:
            - name: WASMSAMPLE_DATABASE
              valueFrom:
                secretKeyRef: {name: wasmsample, key: database}
            - name: WASMSAMPLE_SECRET_KEY
              valueFrom:
                secretKeyRef: {name: wasmsample, key: secret-key}
          ports:
            - {name: http, containerPort: 8080}
          # The first start downloads the model.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 3
          resources:
            requests: {cpu: "4", memory: 4Gi}
            limits: {memory: 12Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: wasmsample
spec:
  selector: {app: wasmsample}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: wasmsample
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: wasmsample}
