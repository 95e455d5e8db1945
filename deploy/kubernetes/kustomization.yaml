# Make the two secret files beside this one, then `kubectl apply -k`. See docs/deploying.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [statefulset.yaml, services.yaml, disruption-budget.yaml]
images:
  - {name: dkde-node, newName: dkde-node, newTag: local} # where you pushed the image
secretGenerator:
  - name: dkde
    files: [cluster.key, api.token]
    options:
      disableNameSuffixHash: true # nodes read changed secrets as they run, with no restart
