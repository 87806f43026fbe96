package main

// The rents are the host's formula for an entry of 80 bytes: 20,165 for the TTL's write, plus 1 and 8.
func Example() {
	main()
	// Output:
	// rolled back: the contract trapped
	// ledger 2: the counter is 1, live, with a TTL of 3
	// extended: true rent: 20166
	// ledger 3: the counter is 1, live, with a TTL of 4
	// ledger 4: the counter is 1, live, with a TTL of 4
	// ledger 5: the counter is 1, expired, with a TTL of 4
	// ledger 6: the counter is 1, expired, with a TTL of 4
	// ledger 7: the counter is 1, archived, with a TTL of 0
	// restored: true rent: 20173
	// restarted
	// ledger 8: the counter is 1, live, with a TTL of 107
}
