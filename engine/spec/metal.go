package spec

func (v *validator) metal() {}
