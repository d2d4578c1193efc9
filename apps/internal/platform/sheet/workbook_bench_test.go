//go:build unix

package sheet

import (
	"archive/zip"
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"
)

// BenchmarkMillionRowWorkbook reads four columns: an ID, an address and a name as shared strings, and a date.
// Run it alone, since the peak memory is that of the whole process.
func BenchmarkMillionRowWorkbook(b *testing.B) {
	const count = 1_000_000
	file, size := writeWorkbook(b, count)
	cpuBefore, _ := usage(b)
	for b.Loop() {
		never := func(string) bool { return false }
		r, err := NewReader(file, size, Options{IsHeading: never, IsKey: never})
		if err != nil {
			b.Fatal(err)
		}
		read := -1
		for ; err == nil; read++ {
			_, err = r.Read()
		}
		r.Close()
		if !errors.Is(err, io.EOF) || read != count {
			b.Fatalf("%d rows, %v", read, err)
		}
	}
	cpu, peakBytes := usage(b)
	b.ReportMetric((cpu-cpuBefore).Seconds()/float64(b.N), "CPU-s/op")
	b.ReportMetric(float64(peakBytes)/1e6, "peak-MB")
	b.ReportMetric(float64(size)/1e6, "file-MB")
}

func usage(b *testing.B) (cpu time.Duration, peakBytes int64) {
	b.Helper()
	var u syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &u); err != nil {
		b.Fatal(err)
	}
	peakBytes = u.Maxrss
	if runtime.GOOS != "darwin" {
		peakBytes <<= 10
	}
	return time.Duration(u.Utime.Nano() + u.Stime.Nano()), peakBytes
}

// writeWorkbook streams to disk, so that making the file adds nothing to the peak.
func writeWorkbook(b *testing.B, count int) (file *os.File, size int64) {
	b.Helper()
	check := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	file, err := os.Create(filepath.Join(b.TempDir(), "people.xlsx"))
	check(err)
	b.Cleanup(func() { _ = file.Close() })
	archive := zip.NewWriter(file)
	for name, text := range book("", nil) {
		part, err := archive.Create(name)
		check(err)
		out := bufio.NewWriter(part) // keeps its first error for Flush
		repeat := func(start, format, end string) {
			_, _ = out.WriteString(namespaces.Replace(start))
			for i := range count {
				_, _ = fmt.Fprintf(out, format, i+1, 2*i, 2*i+1)
			}
			text = end
		}
		switch name {
		case firstSheet:
			repeat("<worksheet><sheetData>", `<row r="%[1]d"><c r="A%[1]d"><v>%[1]d</v></c><c r="B%[1]d" t="s"><v>%[2]d</v></c>`+
				`<c r="C%[1]d" t="s"><v>%[3]d</v></c><c r="D%[1]d" s="1"><v>45352</v></c></row>`, "</sheetData></worksheet>")
		case "xl/sharedStrings.xml":
			repeat("<sst>", `<si><t>user%[1]d@example.com</t></si><si><t>Person %[1]d</t></si>`, "</sst>")
		}
		_, _ = out.WriteString(namespaces.Replace(text))
		check(out.Flush())
	}
	check(archive.Close())
	size, err = file.Seek(0, io.SeekCurrent)
	check(err)
	return file, size
}
