# shellcheck shell=bash
# Completes agentctl, agentd and toolworker. Commands and flags come from --help, so none is missed.

_agentd_offer() {
	mapfile -t COMPREPLY < <(compgen -W "$*" -- "$cur")
}

_agentd_commands() {
	"$1" --help 2>/dev/null | sed -n '/^Commands:/,/^$/s/^  \([a-z-]\+\).*/\1/p'
}

_agentd_flags() {
	"$@" --help 2>/dev/null | sed -n 's/^  \(-., \)\?\(--[a-z-]\+\).*/\2/p'
}

_agentd() {
	# shellcheck disable=SC2034 # _init_completion fills them all
	local cur prev words cword split commands command word
	_init_completion -s || return

	case $prev in
	--workspace | --state-dir) _filedir -d; return ;;
	--config | --socket | --listen | --worker) _filedir; return ;;
	--user) _agentd_offer "$(compgen -u)" && return ;;
	--outcome) _agentd_offer ok error denied timeout cancelled running interrupted && return ;;
	--tool | call)
		_agentd_offer bash read_file write_file edit_file glob grep task_create task_list \
			task_update job_output job_input job_stop && return
		;;
	policy) _agentd_offer check && return ;;
	esac

	commands=$(_agentd_commands "$1")
	for word in "${words[@]:1:cword-1}"; do
		if [[ -z ${command-} && $word && $'\n'$commands$'\n' == *$'\n'"$word"$'\n'* ]]; then
			command=$word
		fi
	done
	if [[ $cur == -* || -z $commands ]]; then
		_agentd_offer "$(_agentd_flags "$1" ${command:+"$command"})"
	elif [[ -z ${command-} ]]; then
		_agentd_offer "$commands"
	fi
}

complete -F _agentd agentctl agentd toolworker
