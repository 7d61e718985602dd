package proc

import "golang.org/x/sys/unix"

func processTable() ([]processInfo, error) {
	const zombie = 5 // SZOMB in <sys/proc.h>
	all, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	if err != nil {
		return nil, err
	}
	var table []processInfo
	for i := range all {
		p := &all[i]
		session, err := unix.Getsid(int(p.Proc.P_pid))
		if err != nil || session <= 1 || p.Eproc.Pgid <= 1 {
			continue // gone or not ours, and kill(2) takes 0 and -1 to mean our group and every process
		}
		table = append(table, processInfo{
			pid: int(p.Proc.P_pid), parent: int(p.Eproc.Ppid), group: int(p.Eproc.Pgid), session: session,
			zombie: p.Proc.P_stat == zombie,
		})
	}
	return table, nil
}
