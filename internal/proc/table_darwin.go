package proc

import "golang.org/x/sys/unix"

func processTable() ([]member, error) {
	const zombie = 5 // SZOMB in <sys/proc.h>
	all, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	if err != nil {
		return nil, err
	}
	var table []member
	for i := range all {
		p := &all[i]
		session, err := unix.Getsid(int(p.Proc.P_pid))
		if err != nil || session <= 1 || p.Eproc.Pgid <= 1 {
			continue // gone or never ours, and to kill these numbers mean "me" and "everyone"
		}
		table = append(table, member{
			pid: int(p.Proc.P_pid), parent: int(p.Eproc.Ppid), group: int(p.Eproc.Pgid), session: session,
			zombie: p.Proc.P_stat == zombie,
		})
	}
	return table, nil
}
