controller: {volumeExtraLabels: {}}
