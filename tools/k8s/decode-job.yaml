# Prints the verdict on the traces in a claim. The Job fails if the traced job did.
#
#   sed 's|TRACEDUMP_IMAGE|REGISTRY/tracedump:TAG|; s|TRACES_CLAIM|CLAIM|' decode-job.yaml |
#       kubectl replace --force -f -
#   kubectl logs job/tracedump-decode     # once it has ended
apiVersion: batch/v1
kind: Job
metadata:
  name: tracedump-decode
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 86400
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
      - name: tracedump
        image: TRACEDUMP_IMAGE
        args: [/claim/traces]
        volumeMounts:
        - name: claim
          mountPath: /claim
          readOnly: true
        securityContext:
          runAsNonRoot: true
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
          seccompProfile:
            type: RuntimeDefault
      volumes:
      - name: claim
        persistentVolumeClaim:
          claimName: TRACES_CLAIM
          readOnly: true
