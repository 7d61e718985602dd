package remote

import "context"

// Exists reports whether name can be seen to lead to something.
func (f *Files) Exists(ctx context.Context, name string) bool {
	return f.do(ctx, func() error {
		_, err := f.sftp.Stat(name)
		return err
	}) == nil
}

// Names returns as many of the names in dir as can be read before ctx ends.
func (f *Files) Names(ctx context.Context, dir string) (names []string) {
	_ = f.do(ctx, func() error {
		entries, err := f.sftp.ReadDir(dir)
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
		return err
	})
	return names
}
