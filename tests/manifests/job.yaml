# Fine-tunes on one GPU, with a log shipper beside it.
apiVersion: batch/v1
kind: Job
metadata:
  name: finetune
  annotations:
    owner: "Zoë's team 🚀"
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: main
          image: registry.example/trainer:25.04
          env:
            - name: NCCL_P2P_DISABLE
              value: "1"  # made no difference
          resources:
            limits:
              nvidia.com/gpu: 1
          securityContext: &restricted
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]

        # No GPU here.
        - name: shipper
          image: registry.example/shipper:1
          securityContext: *restricted
          args:
            - |
              tail -F /logs/*
