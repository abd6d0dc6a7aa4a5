// See test_programs.py.
package main

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/lib/pq"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// The first column of each row.
func column[T any](rows *sql.Rows) (values []T) {
	for rows.Next() {
		var value T
		must(0, rows.Scan(&value))
		values = append(values, value)
	}
	return must(values, rows.Err())
}

func main() {
	db := must(sql.Open("postgres", "sslmode=require"))
	must(0, db.Ping())
	fmt.Println(strings.Join(column[string](must(db.Query(os.Args[2]))), "\n"))
	nation := must(db.Query("SELECT * FROM nation"))
	fmt.Println(strings.Join(must(nation.Columns()), "\n"))
	nation.Close()

	for _, line := range strings.Split(strings.TrimSuffix(string(must(os.ReadFile(os.Args[1]))), "\n"), "\n") {
		name, text, _ := strings.Cut(line, "\t")
		value := column[any](must(db.Query("SELECT $1::text::"+name, text)))[0]
		if clock, ok := value.(time.Time); ok && name == "time" {
			value = clock.Format("15:04:05.999999")
		}
		fmt.Println(column[string](must(db.Query("SELECT format('%s', $1::"+name+")", value)))[0])
	}

	transaction := must(db.BeginTx(context.Background(), &sql.TxOptions{ReadOnly: true}))
	must(transaction.Exec("DECLARE pages CURSOR FOR " + os.Args[3]))
	count, sum := 0, 0
	for more := true; more; {
		page := column[int](must(transaction.Query("FETCH 999 FROM pages")))
		for _, n := range page {
			count, sum = count+1, sum+n
		}
		more = len(page) > 0
	}
	must(0, transaction.Commit())
	fmt.Println(count, "rows, which add up to", sum)

	brief, stop := context.WithTimeout(context.Background(), 500*time.Millisecond)
	defer stop()
	_, err := db.ExecContext(brief, os.Args[4])
	fmt.Println("cancelled with", err.(*pq.Error).Code)
	fmt.Println(column[string](must(db.Query("SELECT 'still answers'")))[0])
}
