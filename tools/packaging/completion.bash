# Bash completion for safegate. It reads the program's own help, so it knows whatever that version does.
# shellcheck shell=bash

_safegate_commands() {
  sed -n '/^Commands:$/,/^$/s/^  \([a-z-]\{1,\}\).*/\1/p' <<<"$1"
}

# Prints a line for each name of each flag, with the placeholder of its value if it takes one.
_safegate_flags() {
  sed -n 's/^  \(-[^ ]*\( [^ ]\{1,\}\)\{0,1\}\).*/\1/p' <<<"$1" |
    awk '{ for (n = split($1, names, ","); n > 0; n--) print names[n], $2 }'
}

_safegate_offer_files() {
  # It fails outside an interactive completion, which changes only how names are quoted.
  compopt -o filenames 2>/dev/null
  mapfile -t COMPREPLY < <(compgen "$1" -- "$2")
}

_safegate() {
  local typed=$2 previous=$3 command=("${1/#\~\//$HOME/}") help word offers
  COMPREPLY=()
  help=$("${command[@]}" --help 2>/dev/null) || return 0
  # Only a word that the help lists as a command is passed on, so nothing that was typed can make the program act.
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    if [[ -n $word ]] && _safegate_commands "$help" | grep -qxFe "$word"; then
      command+=("$word")
      help=$("${command[@]}" --help 2>/dev/null)
    fi
  done

  # Bash splits --flag=value into three words.
  if [[ ${COMP_WORDS[COMP_CWORD]} == = ]]; then
    previous=${COMP_WORDS[COMP_CWORD - 1]} typed=
  elif [[ $previous == = ]]; then
    previous=${COMP_WORDS[COMP_CWORD - 2]}
  fi

  case $(_safegate_flags "$help" | awk -v flag="$previous" '$1 == flag { print $2 }') in
    FILE) _safegate_offer_files -f "$typed" ;;
    FOLDER) _safegate_offer_files -d "$typed" ;;
    '')
      if [[ $typed == -* ]]; then
        offers=$(_safegate_flags "$help" | cut -d ' ' -f 1)
      elif [[ $help == *' DIR [FLAGS]'* ]]; then
        _safegate_offer_files -d "$typed"
        return 0
      else
        offers=$(_safegate_commands "$help")
      fi
      mapfile -t COMPREPLY < <(compgen -W "$offers" -- "$typed")
      ;;
  esac
}

complete -F _safegate safegate
