fullnameOverride: ""
providerRegex: ""
providerIpPrefixes: []
bypassDnsResolution: false
replicas: 2
