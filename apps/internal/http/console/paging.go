package console

import (
	"strconv"
)

// furthestPage keeps an offset far from overflow.
const furthestPage = 1_000_000

// paged is one page of a list. The template "pager" shows where it is, and leads to the rest.
type paged[T any] struct {
	Rows []T
	place
}

type place struct {
	// First and Last count from 1.
	First, Last int64
	// Previous and Next are links, or empty.
	Previous, Next string
}

func (v *visit) pageNumber(list string) int {
	number, _ := strconv.Atoi(v.Get(list)) // anything else is the first
	return min(max(number, 1), furthestPage)
}

// readPage reads the page whose number is in the field of the list's name. The list's section has that name as its ID.
func readPage[T any](v *visit, list string, size int, read func(offset, limit int) ([]T, error)) (paged[T], error) {
	number := v.pageNumber(list)
	offset := (number - 1) * size
	rows, err := read(offset, size+1)
	link := func(to int) string {
		query := v.shownAt.Query()
		query.Del("done")
		query.Del("dropped")
		query.Set(list, strconv.Itoa(to))
		return v.shownAt.Path + "?" + query.Encode() + "#" + list
	}
	p := paged[T]{Rows: rows[:min(len(rows), size)], place: place{First: int64(offset + 1)}}
	p.Last = int64(offset + len(p.Rows))
	if len(rows) > size {
		p.Next = link(number + 1)
	}
	if number > 1 && len(rows) > 0 {
		p.Previous = link(number - 1)
	} else if number > 1 {
		p.Previous = link(1)
	}
	return p, err
}

// pageOf is readPage for a list that has been read whole.
func pageOf[T any](v *visit, list string, size int, all []T) paged[T] {
	p, _ := readPage(v, list, size, func(offset, _ int) ([]T, error) { return all[min(offset, len(all)):], nil })
	return p
}
