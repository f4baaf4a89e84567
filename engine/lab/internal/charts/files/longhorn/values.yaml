defaultSettings: {defaultDataPath: /var/lib/longhorn/}
