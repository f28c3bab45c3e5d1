package simnet

// fifo is a queue that allocates nothing in steady state. Its users bound it.
type fifo[T any] struct {
	items []T
	head  int
}

func (q *fifo[T]) all() []T { return q.items[q.head:] }
func (q *fifo[T]) len() int { return len(q.items) - q.head }

func (q *fifo[T]) push(item T) {
	if len(q.items) == cap(q.items) && q.head > len(q.items)/2 {
		kept := copy(q.items, q.all())
		clear(q.items[kept:])
		q.items, q.head = q.items[:kept], 0
	}
	q.items = append(q.items, item)
}

func (q *fifo[T]) pop() T {
	var zero T
	item := q.items[q.head]
	q.items[q.head] = zero
	q.head++
	return item
}
