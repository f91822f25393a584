customizer:
  enabled: true
  modelsStorage:
    size: 50Gi
  customizerConfig:
    training:
      pvc:
        storageClass: longhorn
        size: 10Gi
    trainingNetworking:
      - name: NCCL_IB_DISABLE
        value: "1"
      - name: NCCL_SOCKET_IFNAME
        value: lo
