# Completion of millrace for bash. It asks the program's --help, so it knows the flags of whichever version is run.

_millrace() {
  local line=${COMP_LINE:0:COMP_POINT} command=() usages usage words=()
  local word=${line##*[[:space:]]}
  ((COMP_CWORD > 1)) && command=("${COMP_WORDS[1]}")
  # Such as sql, --follow, --format=table|csv and --ui[=HOST:PORT].
  mapfile -t usages < <("${1/#\~/$HOME}" "${command[@]}" --help 2>/dev/null | sed -n 's/^  \([^ ][^ ]*\).*/\1/p')

  if [[ $word == --*=* ]]; then
    for usage in "${usages[@]}"; do
      [[ $usage == "${word%%=*}="*'|'* ]] && IFS='|' read -ra words <<<"${usage#*=}"
    done
    word=${word#*=}
  elif [[ $word == -* ]] || ((COMP_CWORD == 1)); then
    for usage in "${usages[@]}"; do
      usage=${usage%%\[*}
      words+=("${usage/=*/=}")
    done
  elif [[ ${command[0]} == inspect ]]; then
    compopt -o dirnames
  fi

  # Without any, bash completes the name of a file.
  COMPREPLY=()
  for usage in "${words[@]}"; do
    [[ $usage == "$word"* ]] && COMPREPLY+=("$usage")
  done
  if [[ ${#COMPREPLY[@]} == 1 && ${COMPREPLY[0]} == *= ]]; then compopt -o nospace; fi
}

complete -o default -F _millrace millrace
