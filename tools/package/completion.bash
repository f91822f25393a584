# Completion for tracedump. Commands and options are read from its --help, so they are never stale.
# shellcheck shell=bash disable=SC2207
_tracedump() {
    local program=$1 word=$2 commands command='' choices=''
    commands=$("$program" --help 2>/dev/null | sed -n '/^Commands:/,/^$/s/^  \([^ ]*\) .*/\1/p')
    if ((COMP_CWORD > 1)) && grep -qxF -- "${COMP_WORDS[1]}" <<<"$commands"; then
        command=${COMP_WORDS[1]}
    fi

    if [[ $word == -* ]]; then
        choices=$("$program" ${command:+"$command"} --help 2>/dev/null |
            sed -n 's/^ *\(-., \)\{0,1\}\(--[a-z0-9-]*\).*/\2/p')
    elif ((COMP_CWORD == 1)); then
        choices=$commands
    elif [[ $command == k8s ]] && ((COMP_CWORD == 2)); then
        choices='patch'
    fi
    COMPREPLY=($(compgen -W "$choices" -- "$word"))
}
complete -o default -F _tracedump tracedump
