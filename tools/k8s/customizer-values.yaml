# Helm values that trace NeMo Customizer's training pods. Stage the library on the workspace claim
# first, with install-job.yaml.
#
# Helm replaces lists whole. This file leaves trainingNetworking alone, but if your own values set
# container_defaults.env, extend them instead of adding this file:
#
#   tracedump k8s patch --library /pvc/workspace/libtrace/libtrace.so \
#       --dir /pvc/workspace/traces values.yaml > traced-values.yaml
customizer:
  customizerConfig:
    training:
      pvc:
        # With a name, all jobs share one claim, which outlives them.
        name: customizer-workspace
      container_defaults:
        env:
        - name: LD_PRELOAD
          value: /pvc/workspace/libtrace/libtrace.so
        - name: LIBTRACE_DIR
          value: /pvc/workspace/traces
