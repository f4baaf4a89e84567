package hetzner

import (
	"fmt"
	"math"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

const vatPercent = 19

func price(net float64) schema.Price {
	return schema.Price{Net: fmt.Sprintf("%.10f", net), Gross: fmt.Sprintf("%.10f", net*(100+vatPercent)/100)}
}

func rent(location string, monthly float64) schema.PricingServerTypePrice {
	return schema.PricingServerTypePrice{
		Location: location, PriceMonthly: price(monthly), PriceHourly: price(math.Round(monthly/624*1e4) / 1e4),
		IncludedTraffic: 20 << 40, PricePerTBTraffic: price(1),
	}
}

func (c *Cloud) pricing(*request) (reply, error) {
	p := schema.Pricing{
		Currency: "EUR", VATRate: fmt.Sprintf("%d.000000", vatPercent),
		Image:        schema.PricingImage{PricePerGBMonth: price(0.0143)},
		Volume:       schema.PricingVolume{PricePerGBPerMonth: price(0.0572)},
		FloatingIP:   schema.PricingFloatingIP{PriceMonthly: price(3)}, //nolint:staticcheck // the API still sends it
		ServerBackup: schema.PricingServerBackup{Percentage: "20.0000000000"},
		ServerTypes: list(c.serverTypes.items, func(t *entry[schema.ServerType]) schema.PricingServerType {
			return schema.PricingServerType{ID: t.id, Name: t.name, Prices: t.view.Prices}
		}),
		LoadBalancerTypes: list(c.balancerTypes.items, func(t *entry[schema.LoadBalancerType]) schema.PricingLoadBalancerType {
			return schema.PricingLoadBalancerType{ID: t.id, Name: t.name, Prices: t.view.Prices}
		}),
	}
	for _, ip := range []struct {
		family            string
		primary, floating float64
	}{{"ipv4", 0.5, 3}, {"ipv6", 0, 1}} {
		primary, floating := schema.PricingPrimaryIP{Type: ip.family}, schema.PricingFloatingIPType{Type: ip.family}
		for _, l := range c.locations.items {
			r := rent(l.name, ip.primary)
			rented := schema.PricingPrimaryIPTypePrice{Location: l.name, PriceHourly: r.PriceHourly, PriceMonthly: r.PriceMonthly}
			primary.Prices = append(primary.Prices, rented)
			floating.Prices = append(floating.Prices, schema.PricingFloatingIPTypePrice{Location: l.name, PriceMonthly: price(ip.floating)})
		}
		p.PrimaryIPs, p.FloatingIPs = append(p.PrimaryIPs, primary), append(p.FloatingIPs, floating)
	}
	return reply{"pricing": p}, nil
}
