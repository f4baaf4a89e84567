args: []
replicas: 1
