# The seed: one name for the addresses of all pods.
apiVersion: v1
kind: Service
metadata:
  name: dkde-peers
spec:
  clusterIP: None
  publishNotReadyAddresses: true # a pod must find its peers before it can be ready
  selector:
    app.kubernetes.io/name: dkde
  ports:
    - {name: http, port: 7420, targetPort: http}
---
# For queries: any pod that holds an estimate.
apiVersion: v1
kind: Service
metadata:
  name: dkde
spec:
  selector:
    app.kubernetes.io/name: dkde
  ports:
    - {name: http, port: 7420, targetPort: http}
