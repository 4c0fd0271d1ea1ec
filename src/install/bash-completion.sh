# shellcheck shell=bash
# Completes ptk for bash-completion. ptk itself works out the candidates, from its option tables.

# bash also cuts words at = and :, so the first $1 words are more than $1 of COMP_WORDS.
_ptk_other_command() {
    local IFS='' offset=0
    local before="${words[*]:0:$1}"
    while [[ -n $before ]] && ((offset < COMP_CWORD)); do
        before=${before#"${COMP_WORDS[offset++]}"}
    done
    IFS=$' \t\n'
    _command_offset "$offset"
}

_ptk() {
    # shellcheck disable=SC2034  # _init_completion sets all four
    local cur prev words cword
    _init_completion -n =: || return

    local lines kind number
    mapfile -t lines < <("${words[0]/#\~\//$HOME/}" --complete "${words[@]:1:cword-1}" "$cur" \
        2>/dev/null)
    read -r kind number <<<"${lines[0]-}"
    local kept=${cur:0:number} replaced_from=${cur%"${cur##*[=:]}"}
    case $kind in
    command) _ptk_other_command "$number" ;;
    files) cur=${cur:number} && _filedir ;;
    folders) cur=${cur:number} && _filedir -d ;;
    processes) cur=${cur:number} && _pids ;;
    words) COMPREPLY=("${lines[@]:1}") ;;
    esac
    if [[ $kind == words || $kind == processes ]]; then
        local i
        for i in "${!COMPREPLY[@]}"; do
            COMPREPLY[i]=$kept${COMPREPLY[i]%%$'\t'*}
            COMPREPLY[i]=${COMPREPLY[i]#"$replaced_from"}
        done
    fi
}

complete -F _ptk ptk
