package main

type recoverFlags struct {
	AcceptDataLoss bool `help:"Go on without the nodes that are missing, though they may have writes that no other has."`
	consent
}
