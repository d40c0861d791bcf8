package epochs

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"patchbay/internal/domain"
	"patchbay/internal/infra/postgres"
)

// Stamp holds the epochs of the deployment, and of a caller's organization, person and run. It has 0 for each that has none.
type Stamp [4]int64

// Common is the part that all of an organization's callers have.
func (s Stamp) Common() string { return fmt.Sprint(s[0], s[1]) }

// Subjects are those whose epochs a statement reads. The deployment's id is all zeros.
type Subjects [][16]byte

// Add appends those of a caller.
func (s *Subjects) Add(caller domain.Caller) {
	*s = append(*s, [16]byte{}, caller.OrganizationID, caller.UserID, caller.RunID)
}

// Arg is the argument of Query.
func (s *Subjects) Arg() [][16]byte {
	slices.SortFunc(*s, func(a, b [16]byte) int { return bytes.Compare(a[:], b[:]) })
	*s = slices.Compact(*s)
	return *s
}

// Query gives one row with the columns subjects and epochs, which are those of Stored.
// Its subquery hides the number of subjects, or PostgreSQL would plan it anew whenever there are few.
func Query(parameter string) string {
	return `SELECT array_agg(subject) AS subjects, array_agg(epoch) AS epochs FROM access_epochs WHERE subject = ANY((SELECT ` + parameter + `::uuid[])::uuid[])`
}

// StampIn is StampOf as an array in SQL. It reads the row of Query, and takes the expressions that name the caller.
func StampIn(organization, user, run string) string {
	epochOf := func(subject string) string { return `coalesce(epochs[array_position(subjects, ` + subject + `)], 0)` }
	return `ARRAY[` + epochOf(`'00000000-0000-0000-0000-000000000000'`) + `, ` + epochOf(organization) + `, ` + epochOf(user) + `, ` + epochOf(run) + `]`
}

// Stored are the epochs of some subjects at one moment.
type Stored map[[16]byte]int64

// StoredFrom takes the columns of Query.
func StoredFrom(subjects [][16]byte, epochs []int64) Stored {
	stored := make(Stored, len(subjects))
	for i, subject := range subjects {
		stored[subject] = epochs[i]
	}
	return stored
}

// StampOf takes a caller whose subjects have been read.
func (s Stored) StampOf(caller domain.Caller) Stamp {
	stamp := Stamp{s[[16]byte{}]}
	for i, subject := range [...][16]byte{caller.OrganizationID, caller.UserID, caller.RunID} {
		if subject != [16]byte{} {
			stamp[i+1] = s[subject]
		}
	}
	return stamp
}

// Read returns the present epochs of some callers.
func Read(ctx context.Context, db postgres.Querier, callers ...domain.Caller) (Stored, error) {
	var wanted Subjects
	for _, caller := range callers {
		wanted.Add(caller)
	}
	var subjects [][16]byte
	var epochs []int64
	if err := db.QueryRow(ctx, Query("$1"), wanted.Arg()).Scan(&subjects, &epochs); err != nil {
		return nil, err
	}
	return StoredFrom(subjects, epochs), nil
}
