# Helm 4 takes post-renderers only as plugins. `helm plugin install` this folder.
apiVersion: v1
type: postrenderer/v1
name: tracedump
version: 1.0.0
runtime: subprocess
runtimeConfig:
  platformCommand:
  - command: tracedump
    args: [k8s, patch]
