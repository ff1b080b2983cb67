package trust

import (
	"cmp"
	"errors"
	"fmt"
	"os"
)

// The variables of the environment that hold secrets.
const (
	SecretVariable      = "SLOTKV_CLUSTER_SECRET"
	RequirePassVariable = "SLOTKV_REQUIREPASS"
	PasswordVariable    = "SLOTKV_PASSWORD"
	// OnePasswordVariable, set to "yes", closes a whole cluster with one password. See ExpandOnePassword.
	OnePasswordVariable = "SLOTKV_ONE_PASSWORD"
)

// ExpandOnePassword acts on OnePasswordVariable. The password, under either of its names, becomes that of the
// default user, and also the cluster's secret unless there is one. A compose file cannot express these fallbacks.
func ExpandOnePassword() error {
	switch os.Getenv(OnePasswordVariable) {
	case "", "no":
		return nil
	case "yes":
	default:
		return fmt.Errorf("%s must be yes or no", OnePasswordVariable)
	}
	required, given := os.Getenv(RequirePassVariable), os.Getenv(PasswordVariable)
	if required != "" && given != "" && required != given {
		return fmt.Errorf("%s and %s name different passwords; unset one of them", RequirePassVariable, PasswordVariable)
	}
	password := cmp.Or(required, given)
	secret := cmp.Or(os.Getenv(SecretVariable), password)
	return errors.Join(os.Setenv(RequirePassVariable, password), os.Setenv(SecretVariable, secret))
}
