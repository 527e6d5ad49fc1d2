# Two replicas of one run, with no disk. Whichever holds the lease in the bucket learns. The other
# stands by, answers /predict from the latest checkpoint, and takes over when the leader is gone.
#
# Change the image, the topic, the columns and the bucket, and create the secret as docs/docker.md
# shows. It needs Kubernetes 1.30 or later.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fares
  labels: &labels
    app.kubernetes.io/name: streamreg
    app.kubernetes.io/instance: fares
spec:
  replicas: 2
  strategy:
    # A new pod stands by, and is ready, before an old one stops.
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      # Or a Service called streamreg-http would set STREAMREG_HTTP_* variables.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: *labels
      containers:
        - name: streamreg
          image: registry.example.com/streamreg:0.1.0
          args:
            - run
            - kafka://kafka:9092/rides
            - --target=fare
            - --features=km,minutes,night,rain
            - --half-life=1000
            - --name=fares
            - --state=s3://models/fares
            - --standby
            - --http=0.0.0.0:8765
            - --log=json
          envFrom:
            # STREAMREG_HTTP_TOKEN, and the bucket's AWS_* variables.
            - secretRef: {name: fares}
          ports:
            - {name: http, containerPort: 8765}
          # Opening a large checkpoint comes before the first answer.
          startupProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 2
            failureThreshold: 150
          # Neither probe fails while Kafka or the bucket is down, as /healthz would.
          livenessProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          lifecycle:
            # The Service needs a moment to stop sending requests here.
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 16Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: fares
  labels: &labels
    app.kubernetes.io/name: streamreg
    app.kubernetes.io/instance: fares
spec:
  selector: *labels
  ports:
    - {name: http, port: 8765, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: fares
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: streamreg
      app.kubernetes.io/instance: fares
