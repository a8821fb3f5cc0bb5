# An agent as a Kubernetes Job, within the "restricted" Pod Security Standard.
# Supply the image (built on this project's Dockerfile, with your agent in it),
# the Secret, and a volume claim that holds the checkout.
apiVersion: v1
kind: ConfigMap
metadata:
  name: lena-exec
data:
  manifest.yaml: |
    extends: read-only
    # For the agent alone: the commands that it runs through lena-exec get neither.
    # The agent finds a placeholder in the variable, and only that host gets the key.
    entrypoint:
      credentials:
        MODEL_API_KEY: {hosts: ["api.example.com:443"]}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: agent
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 1800
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: agent
          image: registry.example.com/agent:1
          command: [lena-exec, --entrypoint, --manifest, /etc/lena-exec/manifest.yaml, --]
          args: [agent, review]
          workingDir: /workspace
          env:
            - name: LENA_WORKSPACE
              value: /workspace
            - name: LENA_RUN_ID
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: MODEL_API_KEY
              valueFrom:
                secretKeyRef:
                  name: model
                  key: api-key
          securityContext:
            allowPrivilegeEscalation: false
            # So there is no log file, and the records go to the pod's log.
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: checkout, mountPath: /workspace, readOnly: true}
            - {name: manifest, mountPath: /etc/lena-exec, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: checkout
          persistentVolumeClaim: {claimName: checkout, readOnly: true}
        - name: manifest
          configMap: {name: lena-exec}
        - name: tmp
          emptyDir: {sizeLimit: 1Gi}
