# Keeps a companion running in the background. Its command is "$@", its secrets are a line on standard input, and its
# listening socket is standard output. The socket stays open here, so a bot's connections wait while it restarts.
#
# A bot may cancel its orders as it shuts down, so the signals that stop it must stop neither of these processes.
trap '' HUP INT QUIT TERM TTOU PIPE XFSZ
read -r tidegate_secrets
# The companion watches the rest of that pipe as descriptor 3. The others may be the caller's locks.
exec 3<&0 4>&- 5>&- 6>&- 7>&- 8>&- 9>&-
start() { printf '%s\n' "$tidegate_secrets" | "$@" & }
(
    start "$@"
    # Whoever reads the bot's standard error must not have to wait for this shell.
    exec 2>/dev/null
    restarts=0
    # A status above 128 means that a signal has killed it.
    while wait $!; [ $? -gt 128 ] && [ $((restarts += 1)) -le 100 ]; do start "$@" --restarted; done
) &
