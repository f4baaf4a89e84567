# Raise the file-watch limits that log shippers and media servers run into.
machine:
  sysctls:
    fs.inotify.max_user_instances: "8192"
    fs.inotify.max_user_watches: "1048576"
