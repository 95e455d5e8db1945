# A stopped pod's rows are out of the estimate, so drain one at a time.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: dkde
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: dkde
