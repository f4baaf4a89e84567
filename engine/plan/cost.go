package plan

import (
	"cmp"
	"fmt"
)

// Money is an amount in a currency such as "EUR".
type Money struct {
	Amount   float64 `json:"amount"`
	Currency string  `json:"currency"`
}

// Plus adds two amounts of one currency. Either may be the zero Money.
func (m Money) Plus(n Money) Money { return Money{m.Amount + n.Amount, cmp.Or(m.Currency, n.Currency)} }

func (m Money) String() string { return fmt.Sprintf("%.2f %s", m.Amount, m.Currency) }

// Cost is what a cluster costs a month, before and after a plan.
type Cost struct {
	Before Money `json:"before"`
	After  Money `json:"after"`
}

// String gives the cost after the plan, and the change if there was one before.
func (c Cost) String() string {
	after := c.After.Plus(Money{Currency: c.Before.Currency})
	if change := fmt.Sprintf("%+.2f", c.After.Amount-c.Before.Amount); c.Before.Amount > 0 && change[1:] != "0.00" {
		return fmt.Sprintf("%s a month (%s)", after, change)
	}
	return after.String() + " a month"
}
