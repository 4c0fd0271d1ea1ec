#compdef ptk
# ptk itself works out the candidates, from its option tables.

local -a lines candidates
local kind number
lines=("${(@f)$(${(Q)${words[1]/#\~\//$HOME/}} --complete "${(@Q)words[2,CURRENT-1]}" \
    "${(Q)PREFIX}" 2>/dev/null)}")
kind=${lines[1]% *}
number=${lines[1]#* }

if [[ $kind == command ]]; then
    shift $number words
    (( CURRENT -= number ))
    _normal
    return
fi

(( number )) && compset -p $number
case $kind in
files) _files ;;
folders) _files -/ ;;
processes) _pids ;;
words)
    candidates=("${(@)${(@)${(@)lines[2,-1]//:/\\:}%$'\t'}/$'\t'/:}")
    _describe ptk candidates
    ;;
*) return 1 ;;
esac
