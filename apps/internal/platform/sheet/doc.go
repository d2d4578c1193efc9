// Package sheet reads and writes the files that people open in spreadsheets.
//
// [NewReader] tells CSV, TSV and XLSX apart by their content, and uses the caller's [Options] to choose the
// separator or the sheet. [Reader.Read] then returns one [Row] at a time, and [Reader.Close] removes temporary
// files. A file that is damaged, garbled or over a limit gives an error that names the fix.
//
// A [Writer] writes CSV in which no cell can run as a formula. [Unguarded] undoes that when the file comes back.
package sheet
