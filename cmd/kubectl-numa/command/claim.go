package command

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"strconv"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/numascout/numascout/api/quantity"
	"github.com/numascout/numascout/internal/cli"
	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/cluster/load"
	"github.com/numascout/numascout/internal/query/claim"
	"github.com/numascout/numascout/kubelet"
)

// ratio is a flag that keeps a decimal exact.
type ratio struct{ *big.Rat }

func (r ratio) String() string { return r.RatString() }

func (r ratio) Type() string { return "RATIO" }

func (r ratio) Set(text string) error {
	const least, most = 1e-6, 1e3
	if value, err := strconv.ParseFloat(text, 64); err == nil && value >= least && value <= most {
		if _, exact := r.SetString(text); exact {
			return nil
		}
	}
	return fmt.Errorf("give a number above 0 and up to %v, such as 0.25 or 1.5", most)
}

// askFlags is one resource's flags.
type askFlags struct {
	name, amount string
	claim.Ask
}

func addAsk(cmd *cobra.Command, name, example string) *askFlags {
	f := &askFlags{name: name, Ask: claim.Ask{Overcommit: big.NewRat(1, 1), MaxShare: big.NewRat(1, 1)}}
	cmd.Flags().StringVar(&f.amount, name, "", "The `AMOUNT` of "+name+" to claim, such as "+example)
	cmd.Flags().Var(ratio{f.Overcommit}, name+"-overcommit", "Count the workers' "+name+" this many times")
	cmd.Flags().Var(ratio{f.MaxShare}, name+"-max-share", "The share of the workers' "+name+" that one claim may take")
	return f
}

func (f *askFlags) parse(value func(resource.Quantity) int64) error {
	if f.amount == "" {
		return errors.New("give both --cpu and --memory")
	}
	amount, err := quantity.Parse(f.amount)
	if err != nil {
		return fmt.Errorf("--%s: %w", f.name, err)
	}
	if amount.Sign() < 0 {
		return fmt.Errorf("--%s: it must not be negative", f.name)
	}
	// Such a share would limit nothing. The user has most likely typed a percentage.
	if f.MaxShare.Cmp(big.NewRat(1, 1)) > 0 && f.MaxShare.Cmp(f.Overcommit) > 0 {
		return fmt.Errorf("--%s-max-share is more than all there is: give a fraction, such as 0.5 for half", f.name)
	}
	f.Amount = value(amount)
	return nil
}

func (a *app) claim() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "claim -n NAMESPACE --cpu C --memory M",
		Short: "Tell whether a namespace can be granted a quota",
		Long: `Tell whether a namespace can be granted a quota.

With -f, it also tells how much of the claim such pods could really use. With
-o yaml, it prints the ResourceQuota to apply, if the claim is accepted. The
exit status is 0 if it is.`,
		Example: `  kubectl numa claim -n shop --cpu 40 --memory 64Gi -f web.yaml
  kubectl numa claim -n shop --cpu 40 --memory 64Gi -o yaml | kubectl apply -f -`,
		Args: cli.Arguments(0, 0, "name the namespace with -n"),
	}
	var pod workloadFlags
	a.addFile(cmd, &pod)
	format := addFormat(cmd)
	cpu := addAsk(cmd, "cpu", "40")
	memory := addAsk(cmd, "memory", "64Gi")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := cmp.Or(cpu.parse(kubelet.MilliValue), memory.parse(kubelet.Value)); err != nil {
			return err
		}
		request := claim.QuotaRequest{Namespace: a.namespace(), CPU: cpu.Ask, Memory: memory.Ask}
		if faults := validation.IsDNS1123Label(request.Namespace); faults != nil {
			return fmt.Errorf("%q cannot name a namespace: use up to 63 lower-case letters, digits and dashes",
				request.Namespace)
		}
		w, err := a.optionalWorkload(&pod)
		if err != nil {
			return err
		}
		c, err := a.loadFor(cmd, everyNode(), load.Query{Parts: []cluster.Part{cluster.PartQuotas}, SkipTopology: w == nil}, w)
		if err != nil {
			return err
		}
		a.warnOfUnchecked(w)
		decision := claim.Decide(c, request, w)
		a.answer(decision.Outcome == claim.Accepted)
		switch {
		case format.Value != cli.YAML:
			return a.emit(format, decision)
		case decision.Outcome == claim.Accepted:
			text, err := cli.Encode(format, claim.ResourceQuota(c, request))
			return cmp.Or(err, a.print(text))
		}
		// Standard output stays empty, since it may be piped to kubectl apply.
		a.note("%s", decision.Line())
		return nil
	}
	return cmd
}
