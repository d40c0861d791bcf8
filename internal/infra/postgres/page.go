package postgres

import (
	"context"
	"fmt"
	"maps"

	"github.com/jackc/pgx/v5"

	"patchbay/internal/domain"
)

// Listed is a row of a paged list. Its query has a uuid column named id.
type Listed interface {
	// Cursor returns that id.
	Cursor() string
}

// List pages through a query's rows, oldest first.
func List[T Listed](ctx context.Context, db Querier, page domain.PageRequest, query string, args pgx.NamedArgs) (domain.Page[T], error) {
	items, next, err := readPage[T](ctx, db, page, query, args, ">", "ASC")
	if err != nil {
		return domain.Page[T]{}, err
	}
	result := domain.Page[T]{Items: items, NextCursor: next}
	if page.Cursor == "" && next == nil {
		// The page is the whole list. A later count could disagree with it.
		result.Total = len(items)
		return result, nil
	}
	err = db.QueryRow(ctx, `SELECT count(*) FROM (`+query+`) listed`, args).Scan(&result.Total)
	return result, err
}

// ListLog pages through a query's rows, newest first. It plans each time, since the best index of a long log depends on the values.
func ListLog[T Listed](ctx context.Context, db Querier, page domain.PageRequest, query string, args pgx.NamedArgs) (domain.Log[T], error) {
	items, next, err := readPage[T](ctx, db, page, query, args, "<", "DESC", pgx.QueryExecModeCacheDescribe)
	return domain.Log[T]{Items: items, NextCursor: next}, err
}

func readPage[T Listed](ctx context.Context, db Querier, page domain.PageRequest, query string, args pgx.NamedArgs, beyond, order string, options ...any) ([]T, *string, error) {
	if page.Limit < 1 {
		return nil, nil, domain.Invalid("limit", "The limit must be at least 1.")
	}
	bound := pgx.NamedArgs{"page_limit": page.Limit + 1}
	maps.Copy(bound, args)
	filter := "true"
	if page.Cursor != "" {
		cursor, err := domain.ParseID[domain.AnyID](page.Cursor)
		if err != nil {
			return nil, nil, domain.BadCursor()
		}
		bound["page_cursor"] = cursor
		filter = "id " + beyond + " @page_cursor"
	}
	items, err := All[T](ctx, db, fmt.Sprintf(`SELECT * FROM (%s) listed WHERE %s ORDER BY id %s LIMIT @page_limit`, query, filter, order), append(options, bound)...)
	if err != nil || len(items) <= page.Limit {
		return items, nil, err
	}
	items = items[:page.Limit]
	return items, new(items[page.Limit-1].Cursor()), nil
}
