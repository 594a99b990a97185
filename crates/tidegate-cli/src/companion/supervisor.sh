# Keeps a companion running in the background. Its command is "$@", its secrets are a line on standard input, and its
# listening socket is standard output. The socket stays open here, so a bot's connections wait while it restarts.
#
# A bot may cancel its orders as it shuts down, so the signals that stop it must stop neither of these processes.
trap '' HUP INT QUIT TERM TTOU PIPE XFSZ
read -r tidegate_secrets
(
    restarts=0
    while [ $((restarts += 1)) -le 100 ]; do
        printf '%s\n' "$tidegate_secrets" | "$@"
        # It has ended with its bot, or cannot be run at all.
        case $? in 0 | 1 | 2 | 126 | 127) break ;; esac
        echo "Tidegate: the bot's proxy was killed, and is starting again." >&2
    done
) &
