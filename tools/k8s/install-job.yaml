# Puts the library on a claim that a job already mounts, as libtrace/libtrace.so.
# The image's user must be able to write there: set fsGroup or runAsUser as the job does.
#
#   sed 's|TRACEDUMP_IMAGE|REGISTRY/tracedump:TAG|; s|TRACES_CLAIM|CLAIM|' install-job.yaml |
#       kubectl replace --force -f -
apiVersion: batch/v1
kind: Job
metadata:
  name: tracedump-install
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 3600
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
      - name: tracedump
        image: TRACEDUMP_IMAGE
        args: [install, /claim/libtrace]
        volumeMounts:
        - name: claim
          mountPath: /claim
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
