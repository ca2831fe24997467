#compdef millrace
# Completion of millrace for zsh. It asks the program's --help, so it knows the flags of whichever version is run.

local program=${words[1]/#\~/$HOME} help entry usage text value action
local -a subcommand specs subcommands match mbegin mend

if ((CURRENT > 2)); then
  subcommand=($words[2])
  shift words
  ((CURRENT--))
fi

help=$($program $subcommand --help 2>/dev/null)
# A long flag has its text on the next line.
help=${help//$'\n   '/  }

for entry in ${(f)help}; do
  [[ $entry == (#b)'  '([^ ]##)' '#(*) ]] || continue
  usage=$match[1]
  text=${match[2]//(#b)([][:\\])/\\$match[1]}
  value=${${usage#*=}%\]}
  case $value in
    *\|*) action="(${value//\|/ })" ;;
    PATH | FILE | GLOB) action=_files ;;
    *) action=' ' ;;
  esac
  value=${value//:/\\:}
  case $usage in
    --*\[=*) specs+=("*${usage%%\[*}=-[$text]::${value}:$action") ;;
    --*=*) specs+=("*${usage%%=*}=[$text]:${value}:$action") ;;
    --*) specs+=("${usage}[$text]") ;;
    *) subcommands+=("$usage") ;;
  esac
done

case $subcommand in
  '') specs+=("1:command:($subcommands)") ;;
  inspect) specs+=('1:job directory:_files -/') ;;
  *) specs+=('*:file:_files') ;;
esac
_arguments : $specs
