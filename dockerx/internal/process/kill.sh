# Ends a command and all that it started. Exits with 0 once they are gone.
# Arguments: its PID (or "unknown"), the value of its mark, and the first signal to send.
PATH=/usr/bin:/bin:/usr/sbin:/sbin:/usr/local/bin
known=" $1 " mark=HOSTMCP_EXEC=$2 first=$3

# Sets $alive to the live processes that carry the mark, or whose parent, group
# or session is known. A process stays known after it loses its parent.
scan() {
	marked=$(grep -ls "$mark" /proc/[0-9]*/environ) # with -F, busybox stops at a NUL
	before=
	while [ "$before" != "$known" ]; do
		before=$known alive=
		for dir in /proc/[0-9]*; do
			pid=${dir#/proc/} stat=
			while read -r line; do stat=$line; done <"$dir/stat"
			set -- ${stat##*) } # state, parent, group, session
			[ "${1:-Z}" != Z ] || continue
			case $known in
			*" $pid "*) ;;
			*" $2 "* | *" $3 "* | *" $4 "*) known="$known$pid " ;;
			*) case $marked in *"$dir/environ"*) known="$known$pid " ;; *) continue ;; esac ;;
			esac
			alive="$alive $pid"
		done
	done
	[ -n "$alive" ]
}

# Counts twentieths of a second. Not every sleep takes a fraction.
pause() {
	if sleep 0.05; then ticks=$((ticks + 1)); else sleep 1; ticks=$((ticks + 20)); fi
}

# With neither a PID nor grep there is no telling.
[ "$1" != unknown ] || command -v grep || exit 2

scan || exit 0
kill -s "$first" $alive
ticks=0
while scan; do
	[ "$ticks" -lt 60 ] || exit 1
	[ "$ticks" -lt 40 ] || kill -s KILL $alive
	pause
done
exit 0
