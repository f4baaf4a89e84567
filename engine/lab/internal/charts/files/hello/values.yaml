replicas: 1
greeting: hello
hostNetwork: false
